"""Telling URLs from paths, and keeping their passwords and queries out of what is written."""

import re
from urllib.parse import quote, unquote

SCHEME = r"[A-Za-z][A-Za-z0-9+._-]+:"  # a drive has only one letter
_CHAIN = re.compile(f"::(?={SCHEME}//)")  # fsspec's, as in zip://a.csv::https://host/a.zip
# A URL parser ends the host at the first / ? or #, which people leave unquoted in passwords.
_LOGIN = re.compile(r"(?<=://)(?![^/@]*:\d+/[^@]*\?)([^/:?\[]*):([^@]*(?:@[^?]*|@[^/]*)?)@")


def is_url(name: str) -> bool:
    """Tell a URL such as s3://bucket/key from a path."""
    return re.match(rf"(\w+::)*{SCHEME}//", name) is not None


def is_database(name: str) -> bool:
    """Tell whether a URL is of a kind of database that SQLAlchemy or nbcli itself knows.

    >>> is_database("postgresql+psycopg://host/bank"), is_database("s3://bucket/a.csv")
    (True, False)
    """
    kinds = "sqlite|postgres|postgresql|mysql|mariadb|mssql|oracle|duckdb"
    return re.match(rf"({kinds})(\+\w+)?://", name) is not None


def without_secrets(url: str) -> str:
    """Take the login and the query, which may be a signature, out of a URL.

    >>> without_secrets("https://me:se/cr?et@example.org/a.csv?key=1")
    'https://example.org/a.csv'
    """
    links = (_LOGIN.sub("", link, 1).partition("?")[0] for link in _CHAIN.split(url))
    # A user's name alone may be a token. Azure has the container in its place.
    return "::".join(re.sub(r"^(?!abfs|wasb)([^/]*//)[^/]*@", r"\1", link) for link in links)


def with_quoted_password(url: str) -> str:
    """Quote the signs in a password that would end it. Raise ValueError if its end is unclear.

    >>> with_quoted_password("s3://key:a/b%2B@bucket/table.csv")
    's3://key:a%2Fb%2B@bucket/table.csv'
    """

    def quoted(login: re.Match[str]) -> str:
        if re.match(r"\d+[/?#]|.*@.*[/?#]", login[2]):
            raise ValueError("its password cannot be told from its path")
        return f"{login[1]}:{quote(login[2], safe='%')}@"

    return "::".join(_LOGIN.sub(quoted, link, 1) for link in _CHAIN.split(url))


def redacted(text: str, url: str) -> str:
    """Take a URL's password and query out of a text, such as a library's error."""
    text = text.replace(url, without_secrets(url))
    for link in _CHAIN.split(url):
        login = _LOGIN.search(link)
        query = _LOGIN.sub("", link, 1).partition("?")[2]
        for secret in filter(None, (query, login and login[2])):
            for spelling in (secret, quote(secret, safe="%"), unquote(secret), repr(secret)[1:-1]):
                text = text.replace(spelling, "…")
    return text
