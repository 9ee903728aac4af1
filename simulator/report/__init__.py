"""Results put into words, tables and charts, for the terminal and for one offline HTML page."""
