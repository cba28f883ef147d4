"""Count tables as text or workbooks."""
