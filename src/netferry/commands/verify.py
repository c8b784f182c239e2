"""`netferry verify`: an artefact that was written earlier, by netferry or another tool, against its source."""

import filecmp
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from netferry import __version__, targets, verification
from netferry.commands.convert import prepare, with_quantizers
from netferry.commands.source import locate_source, read_source
from netferry.errors import Error, collecting_warnings, reworded
from netferry.ir import Network, metadata
from netferry.options import CheckOptions, Group, PathLike, ReadOptions, WriteOptions, changed, flag
from netferry.readers.loading import Loaded
from netferry.results import Verification
from netferry.system import checksums
from netferry.system.files import File, files_read
from netferry.targets import companions
from netferry.targets.base import RECORD_KEY
from netferry.verification.coverage import is_large


def _other_sources(recorded: Mapping[str, str], read: Iterable[Path]) -> tuple[str, ...]:
    """A note of the files that an artefact was made from and that were not read now."""
    given = {checksums.of(path) for path in read}
    names = ", ".join(name for checksum, name in metadata.source_files(recorded).items() if checksum not in given)
    cure = "Give the same model and weights, and repeat --blob or a --mean image"
    return (f"It was converted from {names}, and no file given has that content. {cure}",) if names else ()


def _completed(options: Group, recorded: Mapping[str, str], asked: Collection[str]) -> Group:
    given = {name: value for name, value in vars(options).items() if name in asked}
    return replace(metadata.completed(options, recorded), **given)


def _as_converted(
    source: Loaded, converted: Path, writing: WriteOptions, recorded: Mapping[str, str]
) -> tuple[Loaded, Network] | None:
    """The source and the network as `convert` prepares them, if writing that now gives this file, byte for byte."""
    target = targets.for_path(converted)
    if writing.tune or not target.is_repeatable or recorded.get("netferry.version") != __version__:
        return None
    with suppress(Error, OSError), TemporaryDirectory() as folder:
        loaded, prepared = prepare(source, target, writing)
        again = Path(folder, converted.name)
        target.write(prepared, again, writing, lambda: {key: recorded[key] for key in recorded if key != RECORD_KEY})
        companions.record(target, again)
        if all(filecmp.cmp(file, converted.with_name(file.name), shallow=False) for file in again.parent.iterdir()):
            return loaded, prepared
    return None


def verify(
    model: PathLike,
    weights: PathLike | None,
    converted: Path,
    reading: ReadOptions,
    writing: WriteOptions,
    checking: CheckOptions,
    asked: Collection[str] = (),
) -> Verification:
    """`asked` names the options that the user gave. They hold even at their defaults, whatever the file records."""
    with collecting_warnings(), files_read() as read, checksums.remembered():
        File.at(converted).refuse_impostor()
        target = targets.for_path(converted)
        targets.check_device(targets.name_for(converted), checking.device)
        recorded = target.recorded(converted)
        files = locate_source(model, weights, reading)
        reading, writing = _completed(reading, recorded, asked), _completed(writing, recorded, asked)
        targets.check_consumer(targets.name_for(converted), writing.for_)
        try:
            source = read_source(files, reading)
        except Error as error:
            if added := [flag(name) for name in changed(reading) if name not in asked]:
                raise reworded(error, context=f"with the {', '.join(added)} that {converted.name} records, ") from None
            raise
        loaded, quantized, runtime = source, None, target.runtime(writing.for_)
        if writing.precision == "int8":
            from netferry.int8 import cost, record

            if stored := record.read(recorded, source.network, runtime.int8_style):
                loaded = with_quantizers(source, stored, runtime)
                quantized = cost.Quantized(source, loaded.network, converted, writing.for_)
        # The search for an edit takes most of a large network's time, and a file that is unchanged has none.
        may_skip_search = is_large(loaded.network) and not checking.strict
        unchanged = _as_converted(loaded, converted, writing, recorded) if may_skip_search else None
        loaded, prepared = unchanged or (loaded, None)
        verdict = verification.check(loaded, prepared, converted, writing, checking, quantized, asked)
        if verdict.status == "mismatch":
            verdict = replace(verdict, notes=(*verdict.notes, *_other_sources(recorded, read)))
        return verdict
