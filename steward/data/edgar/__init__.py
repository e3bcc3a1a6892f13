"""Company filings from the SEC: their text, their figures and insiders' trades."""
