"""This module chooses the workload that suits a user's files, when no comparison is named."""

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.kit.files import folders
from loaderbench.workloads import scan


@scan.blaming_the_files()
def workload_for(files: scan.Listing) -> str:
    """Return the workload for the commonest kind of file, unless that kind names another."""
    data = files.source
    declared = [(name, one.kind) for name, one in workloads.discover().items() if one.kind]
    kinds = dict(sorted(declared, key=lambda pair: pair[1].rank))
    *others, last = (kind.noun for kind in kinds.values())
    nouns = f"{', '.join(others)} or {last}"
    scans = {name: files.sample(kind.suffixes, 1) for name, kind in kinds.items()}
    if not data.is_dir():
        ending = data.name.lower().endswith
        scans = {name: one for name, one in scans.items() if ending(tuple(kinds[name].suffixes))}
        if not scans:
            raise UserError(
                f"{data}: its extension is not that of any {nouns}. If it is one, name the "
                "comparison, as in `loaderbench run rows`."
            )
    name = max(scans, key=lambda name: scans[name].found)
    if not scans[name].found:
        passed_over = folders.describe_passed_over(scans[name].passed_over)
        raise UserError(f"{data}: it holds no {nouns}. {passed_over}".strip())
    is_alone = sum(one.found for one in scans.values()) == 1
    return kinds[name].handed_to(scans[name].sample[0], is_alone) or name
