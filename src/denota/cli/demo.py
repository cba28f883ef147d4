"""Arguments of `denota demo`."""

from pathlib import Path

from denota.cli.shared import Force, NoReport, Output


def demo(*, output: Output = Path("denota-demo"), no_report: NoReport = False, force: Force = False) -> None:
    """Train, annotate, denoise and compare on the bundled example, offline.

    Parameters
    ----------
    output
        The folder for the example's files and the results.
    """
    from denota.workflows.demo import demo

    demo(output, report=not no_report, force=force)
