"""Files behind URLs. Every address here is that of a local server that the test starts."""

import base64
import gzip
import io
import threading
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pytest
from pyarrow import parquet

from nbcli import store
from nbcli.support.errors import DataError

from .reading import read

TEXT = b"x,y\n1.5,a\n2.5,b\n4,a\n"
X = [1.5, 2.5, 4]
LOGIN = "Basic " + base64.b64encode(b"me:hush/hush?x").decode()


class Store(BaseHTTPRequestHandler):
    """Serves `server.files` as a web server does, and as S3 does for the bucket named bucket."""

    def do_GET(self):
        address, files = urlsplit(self.path), self.server.files
        path, query = unquote(address.path).strip("/"), parse_qs(address.query)
        self.server.logins.append(self.headers["Authorization"])
        if "to" in query:
            self.answer(302, b"", Location=query["to"][0])
        elif path.startswith("private/") and self.headers["Authorization"] != LOGIN:
            self.answer(401, b"", **{"WWW-Authenticate": 'Basic realm="tables"'})
        elif "list-type" in query:
            self.answer(200, self.listing("bucket/" + query.get("prefix", [""])[0]))
        elif path not in files:
            self.answer(200 if path == "bucket" else 404, b"")
        elif span := self.headers["Range"]:
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            whole = f"bytes {first}-{last}/{len(files[path])}"
            self.answer(206, files[path][first : last + 1], **{"Content-Range": whole})
        else:
            self.answer(200, files[path], missing=5 * ("cut" in query))

    do_HEAD = do_GET

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{path.removeprefix('bucket/')}</Key><Size>{len(content)}</Size>"
            "<LastModified>2025-03-04T00:00:00.000Z</LastModified></Contents>"
            for path, content in sorted(self.server.files.items())
            if path.startswith(prefix)
        )
        count = f"<KeyCount>{entries.count('<Key>')}</KeyCount>"
        return f"<ListBucketResult>{count}{entries}</ListBucketResult>".encode()

    def answer(self, status, body, missing=0, **headers):
        self.send_response(status)
        headers |= {
            "Content-Length": len(body) + missing,
            "Last-Modified": self.date_time_string(0),
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Start the store, and leave Amazon's library no other place or credentials to turn to."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as store:
        store.files, store.url = {}, f"http://127.0.0.1:{store.server_port}"
        store.logins = []
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_SESSION_TOKEN": "dummy",
            "AWS_ENDPOINT_URL": store.url,
            "AWS_ENDPOINT_URL_S3": store.url,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(tmp_path / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
            "no_proxy": "*",
            "NO_PROXY": "*",
        }.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=store.serve_forever, args=[0.01]).start()
        yield store
        store.shutdown()


def as_parquet(**columns):
    content = io.BytesIO()
    parquet.write_table(pa.table(columns), content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [TEXT, gzip.compress(TEXT), as_parquet(x=X, y=list("aba"))],
    ids=["csv", "gzip", "parquet"],
)
def test_a_file_in_a_store_or_on_the_web(content, server):
    server.files["bucket/my table"] = content
    options = f"endpoint_override=127.0.0.1:{server.server_port}&scheme=http&region=us-east-1"
    for url in (
        "s3://bucket/my table",
        "s3://bucket/my%20table",
        f"{server.url}/bucket/my table",
        f"s3://dummy:dum/my@bucket/my table?{options}",
        f"s3://dummy:dummy@bucket/my table?{options}",
        f"{server.url}/bucket/my%20table?signature=1",
    ):
        assert read(url).columns == {"x": X}


@pytest.mark.parametrize("ending", ["", "/", "/*/*.parquet", "/**/*.parquet", "/*/*"])
def test_a_partitioned_folder_in_a_store(ending, server):
    server.files["bucket/sales/_SUCCESS"] = server.files["bucket/sales_$folder$"] = b""
    server.files["bucket/sales/branch=p/day=1_$folder$"] = b""
    for branch, x, y in zip("pqr", X, "aba"):
        server.files[f"bucket/sales/branch={branch}/0.parquet"] = as_parquet(x=[x], y=[y])
    assert read(f"s3://bucket/sales{ending}").columns == {"branch": list("pqr"), "x": X}


def test_a_scheme_that_only_fsspec_knows():
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.pipe("/nbcli/table.csv", TEXT)
    assert (
        read("memory://nbcli/table.csv").columns == read("memory://nbcli/*.csv").columns == {"x": X}
    )
    with pytest.raises(DataError, match="Cannot read nonsense://"):
        read("nonsense://table.csv")


def test_errors_name_the_url_without_its_secrets(server):
    server.files["bucket/table.csv"] = TEXT
    for url, expected in {
        "s3://bucket/absent.csv": "no file at s3://bucket/absent.csv",
        f"{server.url}/absent.csv?signature=secret": "absent.csv: HTTP Error 404",
        f"{server.url}/bucket/table.csv?cut=secret": "table.csv is damaged or cut short",
    }.items():
        with pytest.raises(DataError, match=expected) as error:
            read(url)
        assert "secret" not in str(error.value)


@pytest.mark.parametrize("password", ["hush/hush?x", "hush%2Fhush%3Fx"])
def test_a_user_and_password_log_in_and_are_written_nowhere(password, cli, server, tmp_path):
    server.files["private/play.csv"] = (tmp_path / "play.csv").read_bytes()
    url = server.url.replace("//", f"//me:{password}@") + "/private/play.csv?key=hush"
    run = cli("train --model nb --format json", url)
    assert store.read(tmp_path / "model.joblib").model.settings.data == (
        f"{server.url}/private/play.csv",
    )
    assert "hush" not in run.out + run.err + repr(store.read(tmp_path / "model.joblib"))


def test_a_login_does_not_follow_a_redirect_to_another_server(server):
    server.files["bucket/table.csv"] = TEXT
    elsewhere = f"http://localhost:{server.server_port}/bucket/table.csv"
    assert read(server.url.replace("//", "//me:hush@") + f"/a?to={elsewhere}").columns == {"x": X}
    assert [login is None for login in server.logins] == [False, True]


@pytest.mark.parametrize(
    "password", ["hush/hush", "hush#hush", "hush?hush", "hu@sh/hush", "12/hush", "hush:[hush"]
)
def test_no_error_shows_a_password(password, server):
    options = f"endpoint_override=127.0.0.1:{server.server_port}&scheme=http&region=us-east-1"
    web = server.url.replace("//", f"//me:{password}@")
    for url in (
        f"{web}/private/a.csv?key=hush",
        f"s3://me:{password}@bucket/absent.csv?{options}",
        f"s3://me:{password}@bucket/absent.csv?{options}&unknown=hush",
        f"nonsense://me:{password}@bucket/absent.csv?key=hush",
        f"zip://a.csv::nonsense://me:{password}@bucket/absent.zip?key=hush",
    ):
        with pytest.raises(DataError) as error:
            read(url)
        assert "hush" not in "".join(traceback.format_exception(error.value, limit=0))


@pytest.mark.parametrize("inner", ["in/a b.csv", "in/a%20b.csv", "in/*.csv", "**/a*.csv"])
def test_a_table_inside_a_zip_archive(inner, tmp_path):
    pytest.importorskip("fsspec")
    with zipfile.ZipFile(tmp_path / "my tables.zip", "w") as archive:
        archive.writestr("in/a b.csv", TEXT)
        archive.writestr("other.csv", b"p,q\n1,2\n")
    for outer in (tmp_path / "my tables.zip", f"file://{tmp_path}/my tables.zip"):
        assert read(f"zip://{inner}::{outer}").columns == {"x": X}


def test_a_file_url_may_quote_its_spaces(tmp_path):
    (tmp_path / "my table.csv").write_bytes(TEXT)
    assert read((tmp_path / "my table.csv").as_uri()).columns == {"x": X}


def test_the_commands_take_urls(cli, server, tmp_path):
    server.files["bucket/play.csv"] = (tmp_path / "play.csv").read_bytes()
    cli("train s3://bucket/play.csv --model nb")
    expected = cli("predict model.joblib play.csv").out
    assert cli(f"predict model.joblib {server.url}/bucket/play.csv").out == expected
    cli("compare --models nb --cv 2")  # finds the URL in the model
