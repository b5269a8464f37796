# Writes the R files beside it: Rscript make.R
labelled <- function(codes, ...) {
  structure(codes, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
}
survey <- data.frame(
  age = c(31L, NA, 45L, 52L),
  job = factor(c("11", "20", NA, "11")),
  region = c("NA", NA, "São Paulo", "EU"),
  insured = c(TRUE, FALSE, NA, TRUE),
  seen = as.Date("2024-01-31") + c(0, 1, NA, 3),
  row = 1:4,
  row.names = c("ann", "bo", "cy", "di")
)
survey$sex <- labelled(c(1, 2, 9, 2), labels = c(Male = 1, Female = 2, Refused = 9), na_values = 9)
survey$income <- labelled(c(1500.5, -8, 900, -1), na_range = c(-9, -1))
saveRDS(survey, "survey.rds")
other <- structure(data.frame(x = 1:2), class = c("tbl_df", "tbl", "data.frame"))
save(survey, other, file = "two.RData", compress = "xz")
saveRDS(data.frame(id = 1:1e9), "billion.rds")
