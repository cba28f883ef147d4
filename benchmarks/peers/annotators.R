# The annotators that run in R: `Rscript annotators.R PEER serve` takes the tasks of exchange.py.
# Each is a function of the reference's counts (genes by cells), its types and the query's counts.

logged <- function(counts) log1p(Matrix::t(Matrix::t(counts) * (1e4 / pmax(Matrix::colSums(counts), 1))))

singler <- function(reference, types, query, markers = "classic") {
  result <- SingleR(logged(query), logged(reference), types, de.method = markers)
  pruned <- ifelse(is.na(result$pruned.labels), "Unknown", result$pruned.labels)
  data.frame(best_guess = result$labels, label = pruned, novelty = -getDeltaFromMedian(result))
}

# What its manual advises for a reference of single cells.
`singler-wilcox` <- function(...) singler(..., markers = "wilcox")

seurat <- function(reference, types, query) {
  normalised <- function(counts) NormalizeData(CreateSeuratObject(counts), verbose = FALSE)
  dims <- seq_len(min(30, nrow(reference) - 1))  # a panel can have fewer genes than that
  reference <- FindVariableFeatures(normalised(reference), verbose = FALSE)
  anchors <- FindTransferAnchors(reference, normalised(query), npcs = max(dims), dims = dims, verbose = FALSE)
  # Its default of 50 fails where fewer query cells have an anchor.
  neighbours <- min(50, length(unique(anchors@anchors[, "cell2"])) - 1)
  result <- TransferData(anchors, types, dims = dims, k.weight = neighbours, verbose = FALSE)
  top <- result$prediction.score.max
  data.frame(best_guess = result$predicted.id, confidence = top, novelty = 1 - top)
}

read_counts <- function(folder, name) {
  counts <- as(Matrix::t(Matrix::readMM(file.path(folder, paste0(name, ".mtx")))), "CsparseMatrix")
  dimnames(counts) <- list(readLines(file.path(folder, paste0(name, ".genes"))), paste0(name, seq_len(ncol(counts))))
  counts
}

peer <- commandArgs(TRUE)[1]
for (package in switch(peer, seurat = "Seurat", c("SingleR", "scran"))) {
  suppressMessages(library(package, character.only = TRUE))
}
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  reference <- read_counts(folder, "reference")
  query <- read_counts(folder, "query")
  types <- readLines(file.path(folder, "reference.types"))
  set.seed(0)
  seconds <- system.time(labels <- suppressWarnings(get(peer)(reference, types, query)))[["elapsed"]]
  write.csv(labels, file.path(folder, "labels.csv"), row.names = FALSE)
  cat("\nseconds", seconds, "\n")
  flush(stdout())
}
