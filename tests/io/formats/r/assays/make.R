# Writes the Seurat v5 objects in this folder, by their slots: Rscript make.R. Gene g of cell c has (g * c) %% 5 counts.
genes <- c("CD3E", "CD19", "HLA-A", "LYZ", "NKG7", "PPBP", "MS4A1", "CD14")
cells <- paste0("cell", 1:6)
counts <- matrix(outer(seq_along(genes), seq_along(cells)) %% 5, 8, dimnames = list(genes, cells))
setClass("LogMap", contains = "matrix")
setClass("Assay5", representation(layers = "list", cells = "LogMap", features = "LogMap", meta.data = "data.frame"))
setClass("Seurat", representation(assays = "list", meta.data = "data.frame", active.assay = "character"))
assay <- function(...) {
  layers <- list(...)
  members <- function(axis) {
    names <- unique(unlist(lapply(layers, function(layer) dimnames(layer)[[axis]])))
    new("LogMap", sapply(layers, function(layer) setNames(names %in% dimnames(layer)[[axis]], names)))
  }
  in_order <- function(layer) unname(layer[intersect(rownames(members(1)), rownames(layer)), ])
  new("Assay5", layers = lapply(layers, in_order), cells = members(2), features = members(1),
      meta.data = data.frame(row.names = seq_len(nrow(members(1)))))
}
save_seurat <- function(name, active, ..., type = "T") {
  metadata <- data.frame(type = rep(type, 6), row.names = cells)
  saveRDS(new("Seurat", assays = list(...), meta.data = metadata, active.assay = active), name)
}
# CD19 is both an antibody and a gene.
antibodies <- matrix(100 + 1:12, 2, dimnames = list(c("CD19", "IgG"), cells))
save_seurat("feature_types.rds", "RNA",
            RNA = assay("counts.Antibody Capture" = antibodies, "counts.Gene Expression" = counts))
save_seurat("unnamed_types.rds", "RNA", RNA = assay(counts.1 = antibodies, counts.2 = counts))
save_seurat("corrected.rds", "SCT", SCT = assay(counts = counts %/% 2), ADT = assay(counts = antibodies),
            Probes = assay(counts = counts))
save_seurat("sketch.rds", "sketch", sketch = assay(counts = counts[, c(2, 5)]), RNA = assay(counts = counts))
save_seurat("latin1.rds", "RNA", RNA = assay(counts = counts), type = rawToChar(as.raw(c(78, 97, 239, 118, 101))))
saveRDS(list("Antibody Capture" = antibodies, "Gene Expression" = counts), "read10x.rds")
