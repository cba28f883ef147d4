# Writes the R objects in this folder: Rscript make.R. Gene g of cell c has (g * c) %% 5 counts.
suppressMessages({library(Matrix); library(SeuratObject); library(SingleCellExperiment)})
genes <- c("CD3E", "CD19", "HLA-A", "LYZ", "NKG7", "PPBP", "MS4A1", "CD14")
cells <- paste0("ACGTACGTACGT", c("AA", "AC", "AG", "AT", "CA", "CC"), "-1")
dense <- matrix(outer(seq_along(genes), seq_along(cells)) %% 5, 8, dimnames = list(genes, cells))
counts <- as(dense, "CsparseMatrix")
metadata <- data.frame(
  cell_type = factor(c("T", "Naïve B", NA, "T", "NA", "T"), levels = c("T", "Naïve B", "NA")),
  donor = c(1L, 1L, NA, 2L, 2L, 2L), passed = c(TRUE, NA, FALSE, TRUE, TRUE, TRUE), row.names = cells
)

seurat <- CreateSeuratObject(counts, meta.data = metadata)
seurat[["ADT"]] <- CreateAssayObject(matrix(100 + 1:12, 2, dimnames = list(c("CD4", "CD8"), cells)))
DefaultAssay(seurat) <- "ADT"
saveRDS(seurat, "seurat.rds")

# The slots of a v5 assay that is split by donor. The second donor's cells come first, and lack the last gene.
setClass("LogMap", contains = "matrix")
setClass("Assay5", representation(layers = "list", cells = "LogMap", features = "LogMap", meta.data = "data.frame"))
layers <- list(counts.two = counts[1:7, c(2, 4, 6)], counts.one = counts[, c(1, 3, 5)])
members <- function(names, axis) {
  new("LogMap", sapply(layers, function(layer) setNames(names %in% dimnames(layer)[[axis]], names)))
}
split <- seurat
split@assays <- list(RNA = new("Assay5",
  layers = lapply(layers, function(layer) { layer@Dimnames <- list(NULL, NULL); layer }),
  cells = members(cells, 2), features = members(genes, 1), meta.data = data.frame(row.names = 1:8)
))
saveRDS(split, "seurat_v5_split.rds")

experiment <- SingleCellExperiment(list(logcounts = log2(dense + 1), counts = counts), colData = metadata)
reducedDim(experiment, "PCA") <- matrix(1:12 / 2, 6)
saveRDS(experiment, "experiment.rds", compress = "xz")
saveRDS(as(counts, "TsparseMatrix"), "triplets.rds", compress = "bzip2")
saveRDS(t(dense), "cells_by_genes.rds", compress = FALSE)
saveRDS(as.data.frame(dense), "data_frame.rds", version = 2)
save(counts, metadata, file = "workspace.rda")
saveRDS(list(first = counts, second = counts * 2), "list.rds")
saveRDS(letters, "letters.rds")

# What plots and indexes bring along, before the counts: bytes, environments, and a function in another's bytecode.
inner <- compiler::cmpfun(function(x) c(x + 1, x + 1))
clutter <- list(
  as.raw(1:5), structure(as.raw(1:3), class = "index"), .BaseNamespaceEnv, as.environment("package:Matrix"),
  (function(unused, ...) environment())(), compiler::cmpfun(eval(bquote(function(y) .(inner)(y))))
)
suppressWarnings(saveRDS(list(clutter = clutter, counts = counts), "cluttered.rds"))
corrected <- SingleCellExperiment(list(counts = 3 * counts), altExps = list(RNA = experiment), mainExpName = "SCT")
saveRDS(corrected, "converted.rds")

classed <- data.frame(
  day = as.Date(c("2024-02-29", NA, rep("1969-12-31", 4))), row.names = cells,
  time = as.POSIXct(c("2024-02-29 13:30:00", rep(NA, 5)), tz = "Europe/Berlin"),
  reads = bit64::as.integer64(c("9007199254740993", NA, 1:4))
)
saveRDS(CreateSeuratObject(counts, meta.data = classed), "classed.rds")
