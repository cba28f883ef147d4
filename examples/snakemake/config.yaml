reference: reference.h5ad
labels: cell_type     # the reference's column of types
runs: runs            # a folder with one Cell Ranger run for each sample
sheet: samples.csv
condition: treatment  # this and `sample` are columns of the sheet
sample: donor
groups: [stim, ctrl]  # a fold is the first over the second
