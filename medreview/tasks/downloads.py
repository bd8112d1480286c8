"""Tables from the Hugging Face Hub and the web, through `datasets`."""

import json
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from medreview.errors import MedreviewError
from medreview.tables.read import read_table
from medreview.tables.table import Table
from medreview.tasks.base import VALIDATION_NAMES
from medreview.text import listing

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_READ_HERE = re.compile(r"\.(csv|tsv|json|jsonl|parquet)(\.gz)?$", re.I)
_ANSWER_SECONDS = 10


def is_hub_id(name: str) -> bool:
    """Whether the Hub's libraries would look on the Hub; they prefer a folder of the same name."""
    return bool(_HUB_ID.fullmatch(name)) and not Path(name).exists()


def from_hub(dataset: str, config: str | None, split: str | None) -> Table:
    """One split, and nothing else of the dataset. With none named: the only one, or else `test`."""
    if not is_hub_id(dataset):
        raise MedreviewError(f"{dataset!r} is not a Hugging Face dataset id. Write it as owner/name.")
    with _datasets(dataset) as datasets:
        _check_reachable(dataset)
        builder = datasets.load_dataset_builder(dataset, config or None)
        files = {str(name): list(urls) for name, urls in builder.config.data_files.items()}
        wanted = split or (next(iter(files)) if len(files) == 1 else "test")
        names = (wanted, *VALIDATION_NAMES) if wanted in VALIDATION_NAMES else (wanted,)
        present = next((name for name in names if name in files), None)
        if present is None:
            raise MedreviewError(f"{dataset} has no split {wanted!r}. Use one of {listing(files)}.")
        if not all(map(_READ_HERE.search, files[present])):
            return Table.of(dataset, builder.as_streaming_dataset(present))
        # The readers of `datasets` would turn None and NA into nulls, and 007 into 7.
        paths = datasets.DownloadManager(record_checksums=False).download_and_extract(files[present])
        return Table.of(dataset, (row for path in paths for row in read_table(Path(path)).rows))


def from_url(url: str) -> Table:
    with _datasets(url) as datasets, TemporaryDirectory() as folder:
        manager = datasets.DownloadManager(download_config=datasets.DownloadConfig(cache_dir=folder))
        return read_table(Path(manager.download(url)))


def cached(path: Path, columns: list[str], *sources: Callable[[], Table]) -> Table:
    """The table at `path`, fetched from the first source that works if it is not there yet."""
    if not path.exists():
        table = _first_that_works(path, columns, sources)
        try:
            _store(table, path)
        except OSError as error:
            raise MedreviewError(
                f"{path} cannot be written ({error.strerror}). Choose another cache folder."
            ) from error
    try:
        return read_table(path)
    except MedreviewError as error:
        raise MedreviewError(f"{error} To download it afresh, delete {path}.") from error


def _store(table: Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with partial.open("w", encoding="utf-8") as file:
            json.dump({"data": table.rows}, file, ensure_ascii=False)
        partial.replace(path)


def _first_that_works(path: Path, columns: list[str], sources: tuple[Callable[[], Table], ...]) -> Table:
    failures = []
    for source in sources:
        try:
            table = source()
            for column in columns:
                table.require(column)
            return table
        except MedreviewError as error:
            failures.append(str(error))
    raise MedreviewError(
        f"{' '.join(failures)} Meanwhile, use the bundled sample or a file, or put a copy at {path}."
    )


def _check_reachable(dataset: str) -> None:
    """Ask the Hub once, with a timeout. With no network, `datasets` would retry for long, in silence."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        HfApi().dataset_info(dataset, expand=["sha"], timeout=_ANSWER_SECONDS)
    except RepositoryNotFoundError as error:
        raise MedreviewError(
            f"The Hugging Face Hub has no dataset {dataset} that you may read. Check its name, and HF_TOKEN "
            "if it is private."
        ) from error


def _certificate_fault(error: BaseException | None) -> str | None:
    """Why a certificate failed its check, if that caused `error`.

    The libraries wrap that failure in errors of their own, one of which says that the file was not found.
    """
    # By its exact type, since aiohttp's wrapper is a subclass that lacks the reason.
    while error:
        if type(error) is ssl.SSLCertVerificationError:
            return error.verify_message.rstrip(".")
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def _datasets(what: str) -> Iterator[Any]:
    import datasets
    import huggingface_hub

    # Each of these would tell another host, or the Hub, more than the download needs.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity_error()
    huggingface_hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        yield datasets
    except MedreviewError:
        raise
    except Exception as error:  # The library raises some twenty kinds, StopIteration among them.
        if reason := _certificate_fault(error):
            raise MedreviewError(
                f"{what} was not downloaded, because the site's certificate failed its check ({reason}). "
                "If the site has let it expire, try again once it is renewed. If your network inspects "
                "HTTPS, set SSL_CERT_FILE to the file of its certificate authority."
            ) from error
        cause = " ".join(str(error.__cause__ or error).split())[:300].rstrip(".") or type(error).__name__
        raise MedreviewError(f"{what} could not be downloaded ({cause}).") from error
