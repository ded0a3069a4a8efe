"""The reader of tables in text files. It reads what has one meaning, and otherwise asks.

cells    splits the text with pandas, and says what a cell holds, for a `dialect`
top      finds the delimiter and the header, and `bottom` finds totals and remarks
survey   puts these together for one file, and `folder` for many
"""
