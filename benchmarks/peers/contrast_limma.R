# limma-voom and edgeR on one type's pseudobulks, as `denota contrast` writes them.
# Usage: Rscript contrast_limma.R COUNTS.csv SAMPLES.csv FORMULA OUTPUT.csv [filter]
# SAMPLES.csv has a logical column `inside`, which is the formula's last term.
suppressMessages(library(edgeR))
arguments <- commandArgs(TRUE)
counts <- DGEList(read.csv(arguments[1], row.names = 1, check.names = FALSE))
samples <- read.csv(arguments[2], colClasses = c(sample = "character", inside = "logical"))
design <- model.matrix(as.formula(arguments[3]), samples)
if (length(arguments) > 4) counts <- counts[filterByExpr(counts, group = samples$inside), , keep.lib.sizes = FALSE]
counts <- calcNormFactors(counts)

limma <- topTable(eBayes(lmFit(voom(counts, design), design)), ncol(design), Inf, sort.by = "none")
table <- data.frame(gene = rownames(counts), limma_fold = limma$logFC, limma_p = limma$P.Value)
if (length(arguments) > 4) {
  edger <- glmQLFTest(glmQLFit(estimateDisp(counts, design), design))$table
  table <- cbind(table, edger_fold = edger$logFC, edger_p = edger$PValue)
}
write.csv(table, arguments[4], row.names = FALSE)
