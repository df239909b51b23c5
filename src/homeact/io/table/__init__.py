"""Reading and writing of delimited text tables and Excel workbooks."""
