"""Reading data from files as vendors, people and spreadsheets save them."""
