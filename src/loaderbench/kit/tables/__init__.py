"""These modules read tables. They read what has one meaning, and otherwise ask.

cells    splits the text with pandas, and says what a cell holds, for a `dialect`
top      finds the delimiter and the header, and `bottom` finds totals and remarks
survey   puts these together for one file, and `folder` for many
arrow    does the same for Parquet and Arrow files
"""
