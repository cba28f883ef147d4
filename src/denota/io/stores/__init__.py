"""HDF5 files and zarr stores."""
