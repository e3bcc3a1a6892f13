"""What vendors and spreadsheets call the columns of a price file, as `heading_key` spells it."""

PRICES = ("open", "high", "low", "close")
SYMBOL_HEADINGS = (
    "symbol", "ticker", "instrument", "tickersymbol", "code", "tscode", "stock", "股票代码",
    "证券代码", "代码",
)  # fmt: skip

# The preferred heading comes first. Other languages: German, French, Spanish, Italian, Polish and
# Chinese. The two longest are Yahoo's web page, whose tooltips are copied with its headings.
_SPELLINGS = {
    "date": """
        datetime date timestamp time tradedate day dates datum fecha data 日期 交易日期
        dateutc timeutc datetimeutc timestamputc t""",
    "time": "time",
    "symbol": " ".join(SYMBOL_HEADINGS),
    "open": """
        open openprice o pxopen eröffnung erster ouverture ouv apertura otwarcie 开盘 开盘价
        openprc adjopen""",
    "high": """
        high highprice h pxhigh hoch plushaut haut máximo massimo najwyzszy 最高 最高价 askhi
        adjhigh""",
    "low": """
        low lowprice l pxlow tief plusbas bas mínimo minimo najnizszy 最低 最低价 bidlo adjlow""",
    "close": """
        close closelast closeprice closingprice last latest price c pxlast schluss schlusskurs
        zuletzt clôture clot dernier cierre último chiusura ultimo zamkniecie 收盘 收盘价 prc
        closeclosepriceadjustedforsplits""",
    "adjusted": """
        adjclose adjustedclose closeadj closeadjusted adjusted
        adjcloseadjustedclosepriceadjustedforsplitsanddividendandorcapitalgaindistributions""",
    "volume": "volume vol v pxvolume stuecke stücke volumen wolumen 成交量 adjvolume",
    "split": "split splits splitcoefficient splitfactor splitratio stocksplits",
    "dividend": "dividend dividends dividendamount divcash exdividend",
    "previous_close": "preclose prevclose previousclose 前收盘 前收盘价 昨收 昨收价",
}
PRICE_FIELDS = {field: spellings.split() for field, spellings in _SPELLINGS.items()}
