"""Classify a column by its name. Values alone cannot distinguish a product from a patient."""

import re


def _build_vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID_TOKENS = _build_vocabulary("id uid udi uuid guid")
NUMBER_TOKENS = _build_vocabulary("key number num no nr")
COUNTER_TOKENS = _build_vocabulary(
    "index idx row rownames unnamed ticket ref reference serial record"
)
# Entities of which new data has new instances. They define groups.
GROUP_TOKENS = _build_vocabulary(
    "subject patient customer cust client account user session batch person participant member "
    "employee emp applicant borrower household student file recording speaker donor case"
)
# Entities of which new data has the same instances. They are features.
CONTEXT_TOKENS = _build_vocabulary(
    "product item sku brand model make plan tariff service protocol proto port channel genre "
    "language currency purpose occupation job position role industry sector department dept "
    "division team manager store shop branch office lender lei bank vendor supplier merchant "
    "carrier route airport origin dest destination station city town county state region country "
    "district area zone tract msa zip zipcode postcode postal neighborhood neighbourhood location "
    "lat latitude lon long longitude year month week day hour"
)
CATEGORY_TOKENS = CONTEXT_TOKENS | _build_vocabulary(
    "category type class kind status grade segment title"
)
MEASUREMENT_TOKENS = _build_vocabulary(
    "amount amt price cost income salary wage pay revenue sales budget gross balance value total "
    "fee charge limit score rating age count size bytes length weight height distance duration "
    "population rate time timestamp seconds minutes days"
)
OUTCOME_TOKENS = _build_vocabulary(
    "status outcome result decision verdict disposition action label target reason"
)
POST_DECISION_TOKENS = (OUTCOME_TOKENS - {"status", "reason", "target"}) | _build_vocabulary(
    "resolution rationale justification closing reviewer moderator"
)
BIRTH_TOKENS = _build_vocabulary("birth born dob birthday birthdate")


def tokenize_name(name: str) -> list[str]:
    """Return ["customer", "id"] for "CustomerID", "customer_id" and "customerid"."""
    tokens: list[str] = []
    for token in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)):
        match = re.fullmatch(r"(.+)(id|name)", token)
        tokens += (
            match.groups() if match and match[1] in GROUP_TOKENS | CATEGORY_TOKENS else [token]
        )
    return tokens


def has_token(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(tokenize_name(name))


def is_id_name(name: str) -> bool:
    """Match "patient", "order id" and "account no", but not "patient age" or "price index"."""
    tokens = set(tokenize_name(name)) - NUMBER_TOKENS
    return bool(tokens & ID_TOKENS or (tokens and tokens <= GROUP_TOKENS | COUNTER_TOKENS))


def is_group_name(name: str) -> bool:
    """Match "patient", "FileName" and "main customer id", but not "customer type id"."""
    tokens = set(tokenize_name(name)) - NUMBER_TOKENS - {"name", "code"}
    return _find_entity(name) in {"", *GROUP_TOKENS} or (bool(tokens) and tokens <= GROUP_TOKENS)


def is_category_name(name: str) -> bool:
    entity = _find_entity(name)
    return has_token(name, CATEGORY_TOKENS) if entity is None else entity in CATEGORY_TOKENS


def is_measurement_name(name: str) -> bool:
    tokens = {t for token in tokenize_name(name) for t in (token, token.removesuffix("s"))}
    return bool(tokens & MEASUREMENT_TOKENS) and not has_token(name, ID_TOKENS)


def _find_entity(name: str) -> str | None:
    """Return what an id identifies: "ad" for "job ad id", "" for "id", and None for a non-id."""
    tokens = ["", *(t for t in tokenize_name(name) if t not in ID_TOKENS | NUMBER_TOKENS)]
    return tokens[-1] if has_token(name, ID_TOKENS) else None
