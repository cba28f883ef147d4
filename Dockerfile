# denota on the CPU. See docs/study.md for how to build and run it.
FROM python:3.12-slim

# Workflow managers such as Nextflow measure their tasks with ps.
RUN apt-get update && apt-get install -y --no-install-recommends procps && rm -rf /var/lib/apt/lists/*

# PyPI's build of PyTorch brings several gigabytes of CUDA libraries.
RUN pip install --no-cache-dir torch --index-url https://download.pytorch.org/whl/cpu

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir /source && rm -r /source

# Run with --user, the process has no home, and libraries need one for their caches.
ENV HOME=/tmp
WORKDIR /data
# No entry point, since workflow managers start a shell.
CMD ["denota", "--help"]
