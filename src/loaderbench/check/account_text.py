"""This module puts the account of an epoch into sentences."""

from loaderbench.check.account import Account


def _are(count: int) -> str:
    return "1 is" if count == 1 else f"{count:,} are"


def _such_as(examples: list[str]) -> str:
    return f", such as {' and '.join(examples[:2])}" if examples else ""


def missing(account: Account) -> str:
    """Return a clause on the samples that an epoch leaves out, or ''."""
    if not account.missing or not account.total:
        return ""
    if account.is_drop_last:
        return f"{_are(account.missing)} left out by drop_last"
    share = f"{_are(account.missing)} never read ({100 * account.missing / account.total:.3g}%)"
    if account.has_lost:
        return share + _such_as(account.missing_examples)
    return share if account.repeats == "chance" else f"{share}, as the sampler draws by chance"


def repeated(account: Account) -> str:
    """Return a clause on the samples that an epoch repeats, or ''."""
    count = f"{_are(account.repeated)} repeated"
    examples = _such_as(account.repeated_examples)
    clauses = {
        "none": "",
        "padding": f"{count} as padding",
        "chance": f"{count}, as sampling with replacement or equal samples explain",
        "overlap": f"{count} between the {account.between}{examples}",
        "copies": f"{count}, as two {account.between} yield the same in the same order{examples}",
    }
    return clauses[account.repeats]


def coverage(account: Account) -> str:
    """Say which samples the epoch has, without the final full stop."""
    ranks = len(account.steps)
    once = f"reaches exactly one of {ranks} ranks" if ranks > 1 else "comes exactly once"
    clauses = list(filter(None, [missing(account), repeated(account)]))
    if account.repeats in ("none", "padding") and not account.missing:
        clauses.insert(0, f"each {once}")
    elif account.repeats in ("none", "padding") and account.is_drop_last:
        clauses.append(f"each of the others {once}")
    if not account.is_whole:
        opening = f"Of the first {account.samples:,} samples of an epoch"
    elif account.total:
        opening = f"Of {account.total:,} samples"
    else:
        opening = f"Of the {account.samples:,} samples of an epoch"
    return f"{opening}, {', and '.join(clauses)}"


def steps(account: Account) -> str:
    """Say how many steps the ranks take, without the final full stop, or return ''."""
    fewest, most = min(account.steps), max(account.steps)
    if account.is_uneven:
        fewest = min(n for n, ended in zip(account.steps, account.ended, strict=True) if ended)
        short, long = account.steps.index(fewest), account.steps.index(most)
        at_least = "" if account.ended[long] else "at least "
        return f"Rank {short} takes {fewest:,} steps, and rank {long} takes {at_least}{most:,}"
    if not account.is_whole:
        return ""
    who = "Every rank takes" if len(account.steps) > 1 else "An epoch has"
    return f"{who} {most:,} steps" if most > 1 else f"{who} 1 step"


def _order(account: Account) -> str:
    clauses = []
    if account.is_reshuffled is not None:
        clauses.append(
            f"the order is {'new' if account.is_reshuffled else 'the same'} in each epoch"
        )
    if account.mixing == 1:
        clauses.append("batches are as mixed as a full shuffle's")
    elif account.mixing:
        worth = account.mixing * account.batch_size
        shown = f"{worth:,.0f}" if worth >= 10 else f"{worth:.1f}"
        clauses.append(f"a batch of {account.batch_size:,} is worth {shown} independent samples")
    text = ", and ".join(clauses)
    return text[:1].upper() + text[1:]


def describe(account: Account) -> str:
    """Return the whole account as a paragraph."""
    unknown = ""
    if account.missing is None:
        why = "the data's size is not" if account.is_whole else "the epoch was not read whole"
        unknown = f"Whether any are missing is not known, as {why}"
    sentences = [coverage(account), unknown, steps(account), _order(account)]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def fault(account: Account) -> str:
    """Say what is wrong with a split, or return ''."""
    sentences = []
    if account.has_overlap or account.has_lost:
        sentences.append(coverage(account))
    if account.is_uneven:
        sentences.append(f"{steps(account)}, which hangs a job whose ranks meet at every step")
    text = ". ".join(sentences)
    return text[:1].lower() + text[1:]
