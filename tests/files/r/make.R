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
classes <- data.frame(
  big = bit64::as.integer64(c("3000000000", "-5", NA, "7")),
  key = bit64::as.integer64(c("9007199254740993", "9007199254740992", NA, "0")),
  stay = as.difftime(c(1, 2, NA, 4), units = "weeks"),
  grade = ordered(c("low", "high", NA, "low"), c("low", "high")),
  seen = as.POSIXct("2024-01-31 10:30", tz = "UTC") + c(0, 1, NA, 3),
  kept = I(c(1.5, 2, NA, 3))
)
saveRDS(data.table::as.data.table(classes), "classes.rds")
saveRDS(data.frame(x = 1:2, y = 3:4, x = 5:6, check.names = FALSE), "twice.rds")
saveRDS(data.frame(town = "\xcc\xee\xf1\xea\xe2\xe0"), "cp1251.rds", version = 2)
saveRDS(data.frame(id = 1:1e9), "billion.rds")
