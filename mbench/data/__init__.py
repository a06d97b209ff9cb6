"""Reading data: sources, tables and netCDF files, and from rows to splits."""
