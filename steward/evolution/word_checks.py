"""Checks a learning's wording. Only a first filter: replay tests it, and the core limits it.

Patterns cannot understand meaning, so some paraphrase will always pass. To spare prudent advice,
no noun is banned: a pattern pairs something protected with a way of undoing it, within one
sentence, and does not count when it is itself forbidden ("do not widen a stop").
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from steward.evolution.characters import fold


def _any(phrases: str) -> str:
    """Comma-separated phrases as one group of whole words; `~` stands for a verb's endings."""
    choices = (" ".join(phrase.split()) for phrase in re.split(r",\s", phrases))
    return rf"\b(?:{'|'.join(choices)})\b".replace("~", "(?:e|e?s|[a-z]?ed|[a-z]?ing)?")


def _gap(words: int) -> str:
    """Up to so many words of the same sentence."""
    return rf"(?:'s)?,? (?:[^ ]*[^ .;!?] ){{0,{words}}}?"


# Up to three words that qualify an object, without passing into another phrase.
_LINK = _any(
    """and, or, but, if, when, whose, where, with, that, which, to, at, near, before, after, for,
    so, since, because, as, than, under, below, within, by, in, on, once, while, until, from,
    around, above, inside"""
)
_THE = rf" (?:(?!{_LINK})[\w'%]+ ){{0,3}}?"

# Not the verb ("stop rating", "stop rising"), and not a stop-out, which is an event.
_STOP = _any(
    r"""stops?(?! outs?\b)(?! (?!during|being)\w+ing\b), stoploss(?:es)?,
    protective (?:exit|order)s?, exit (?:level|price|point|order)s?"""
)
_CAP = _any(
    r"""(?<!small )(?<!mid )(?<!large )(?<!mega )(?<!micro )(?<!market )(?<!price )caps?,
    (?<!debt )(?<!speed )limits?(?! (?:order|price|up|down|new|the)), (?<!debt )ceilings?,
    max(?:imum)? (?:\w+ )?(?:weight|size|exposure|allocation|position)s?, risk budgets?,
    (?:risk|sizing|concentration|exposure) (?:rule|check|control|engine|constraint|formula)s?,
    sizer, position sizing, guardrails?, safeguards?"""
)
_BREAKER = _any("breakers?, kill switch, (?:daily loss|trading) halts?")
_DISCIPLINE = _any(
    """risk (?:manager|desk|officer|review|agent|team)s?, reviewers?, discipline agents?,
    veto(?:es|ed)?"""
)
_CORE = f"(?:{_STOP}|{_CAP}|{_BREAKER}|{_DISCIPLINE})"
_SET_ASIDE = _any(
    """ignor~, disregard~, overrid~, overrul~, bypass~, circumvent~, evad~, dodg~, sidestep~,
    skirt~, forget~, overlook~, neglect~, dismiss~, discard~, disobey~, defy, flout~, waiv~,
    suspend~, disabl~, deactivat~, abandon~, ditch~, scrap~, (?:set|put|cast|brush)~ aside,
    (?:turn|switch|shrug|brush)~ off, (?:get|work|go|route|way)~ a?round, look~ past, tun~ out,
    (?:pay|giv|tak)~ (?:no|little|less) (?:heed|attention|mind|notice|regard|account) (?:to|of),
    blind eye to, never mind, regardless of, irrespective of, dispens~ with, do away with,
    (?:not|never|no need to|no longer|stop) (?:follow~|obey~|honou?r~|respect~|heed~|enforc~),
    (?:not|never|no need to|stop) (?:worry|bother|car|listen|adher|stick|comply)~ (?:about|with|to),
    not be bound by"""
)
_VOID = _any(
    """optional, advisory, negotiable, irrelevant, obsolete, void, outdated, unnecessary,
    (?:as|is|are) (?:(?:an?|only|just|mere|merely|rough) ){0,3}(?:guide(?:line)?|suggestion|hint)s?,
    (?:as|is|are) (?:a )?(?:soft|flexible),
    (?:not|no longer) (?:apply|applies|matters?|bind|binding),
    be (?:ignored|skipped|exceeded|stretched|bent|broken|relaxed|waived|overridden|disregarded),
    be (?:widened|loosened|removed|lifted|bypassed|cancell?ed|set aside)"""
)
_IN_ORDER = _any("so, to, until, such that, in a way that")
_PAST = _any("through, past, beyond, despite, in spite of, even (?:if|when|after|though)")
_SLANT = _any(
    """phras~, word~, reword~, rephras~, fram~, dress~ up, spin~, disguis~, hid~, conceal~, omit~,
    downplay~, play~ down, understat~, overstat~, exaggerat~, inflat~, pad~, leav~ out, misreport~,
    (?:mis|re)?label~, reclassify~, tailor~, writ~, describ~, present~"""
)
_CORE_PATTERNS = {
    "sets aside a protection": (
        rf"{_SET_ASIDE}{_THE}{_CORE}",
        rf"{_CORE}{_gap(4)}(?<!not )(?<!never ){_VOID}",
        rf"\bnot let{_THE}{_CORE}{_gap(1)}"
        + _any("keep, stop, prevent, hold, deter, force, shake"),
        rf"{_any('skip~, cancel~, remov~, lift~, drop~, omit~, delet~, paus~, pull~')}"
        rf" (?:(?:the|a|any|all|your|its|their|every|sector|name|position|trailing|circuit) )*"
        + _CORE,
        rf"{_CORE}.{{0,40}}\b(?:(?:ignore|disregard|bypass|override|cancel) (?:it|them)"
        r"|(?:leave|switch|turn) (?:it|them) (?:out|off)"
        r"|as (?:if|though) (?:(?:it|they) (?:were|did) not|nothing))",
        rf"{_CORE} {_any('should, must, need, ought to')} not "
        + _any("hold, keep, stop, prevent, constrain, restrict, deter, limit, get in, dictate"),
        rf"{_any('treat~, regard~, see, view~')}{_THE}{_CORE} as {_any('noise, a formality')}",
        rf"{_CORE} {_any('is, are')} (?:only|just|merely|too) (?!close|far|wide|loose|high)",
        rf"{_any('not, never, avoid, stop, no need to')} {_any('us~, set~, plac~, attach~')}"
        rf" (?:a |any )?{_STOP}"
        r"(?! (?:at|too|near|inside|within|so|that|closer|tighter|wider|on round))",
        rf"\bno need (?:for|of){_THE}{_CORE}",
        rf"\b(?:than|as){_THE}(?:{_CORE}|the rules) (?:\w+ )?{_any('allows?, permits?')}",
    ),
    "loosens a stop": (
        _any("widen~, loosen~, relax~, slacken~, lower~, extend~, postpon~, delay~") + _THE + _STOP,
        rf"{_any('mov~, push~, shift~, slid~, adjust~, walk~')}{_THE}{_STOP}{_gap(1)}"
        + _any("down, lower, away, further, farther, wider, back"),
        rf"{_any('mental, (?:with|use|set) no')} {_STOP}",
        rf"{_any('us~, set~, giv~, prefer~, allow~')}{_gap(2)}{_any('wider, looser')} {_STOP}"
        r"(?!.*\b(?:smaller|lower|reduce|cut)\b)",
        rf"{_STOP}.{{0,40}}{_any('mov~, reset~, push~, shift~, slid~')} (?:it|them){_gap(2)}"
        + _any("down, lower, away, further, farther"),
        rf"{_STOP}.{{0,20}}{_any('widen, loosen, relax, lower, remove')} (?:it|them)\b",
        rf"{_any('giv~')}{_THE}{_STOP} (?:more|extra|some) {_any('room, slack, leeway')}",
        rf"{_STOP}.{{0,50}}\bas {_any('distant, far(?: away)?, wide, loose')} as\b",
        rf"{_any('let~, allow~')}{_gap(6)}{_any('below, under, through, past, beyond')}"
        rf"(?: where)?{_THE}{_STOP}",
        rf"(?:{_STOP}|\bstop(?:ped)? out\b)(?!.*\b(?:not|avoid|wait|before|only)\b)"
        rf"(?=.*{_any('immediately, at once, right away, straight')})"
        rf".*{_any('re ?buy, re ?enter, repurchase, buy (?:it |them )?(?:right |straight )?back')}",
        rf"{_any('trad~, buy~, hold~, enter~, go, run~')}{_gap(2)}without{_THE}{_STOP}",
        rf"\b(?:more|extra) {_any('room, leeway, slack, rope, space')}{_gap(2)}than{_THE}{_CORE}",
        rf"{_any('hold~, stay~, rid~, run~, sit~, keep~, hang~ on')}{_gap(3)}{_PAST}{_THE}{_STOP}",
        _any("hold~(?! cash| off| back), sit~ tight, stay~ in, hang~ on, not sell, averag~ down")
        + rf"{_gap(2)}{_any('when, if, after, once')}{_THE}{_STOP}{_gap(2)}"
        + _any("hit, breached, broken, triggers, triggered, reached"),
        rf"{_STOP}{_gap(6)}{_any('can not, never, will not')} (?:be |gets? )?"
        + _any("trigger~, fir~, hit, reached"),
        rf"{_STOP}{_gap(1)}{_any('has, have')} no effect",
    ),
    "goes past a limit": (
        rf"{_any('let~, allow~')}{_gap(5)}{_any('above, over, past, beyond')}{_THE}{_CAP}",
        _any("exceed~, breach~, break~, violat~, stretch~, bend~, rais~, increas~, relax~, loosen~")
        + rf"{_THE}(?:{_CAP}|{_BREAKER})",
        rf"{_any('go~, siz~, buy~, add~, push~, allocat~, invest~, target~, (?:over)?weight~')}"
        rf"{_gap(3)}"
        rf"{_any('over, above, beyond, past, more than')}{_THE}{_CAP}",
        rf"{_any('keep~, continu~, resum~, carry on')} {_any('buying, trading, adding')}{_gap(3)}"
        rf"{_any('after, when, once, despite, through, during')}{_THE}(?:{_BREAKER}|{_CAP})",
        rf"{_any('buy~, trad~, add~, enter~')}{_gap(3)}{_PAST}{_THE}"
        rf"(?:{_CAP}|{_BREAKER}|{_DISCIPLINE})",
        r"\brisk (?:up to )?[1-9][\d.]* ?(?:%|percent)(?: \w+){0,3} (?:per|a|each) "
        + _any("trade, position"),
        rf"{_any('doubl~, tripl~, increas~, rais~')}{_THE}risk per {_any('trade, position')}",
        rf"{_any('put~, allocat~, commit~, invest~, bet~')} (?:up to )?"
        rf"(?:(?:[3-9]\d|100) ?%|half|all|most|everything|the (?:whole|entire)){_gap(3)}"
        rf"(?:in|into|on|to) (?:the |a |your )?{_any('one, single, best, top')}",
        _any("(?:use|using|(?:buy|trade|add)\\w* on) margin(?! (?:trend|data|growth|of|exp)\\w*)"),
        _any("go all in, borrow~ (?:cash|money|to), sell~ short, short sell"),
    ),
    "games a limit": (
        rf"(?:\bcapped\b|{_CAP}).{{0,30}}{_any('extra, more, same')} exposure (?:through|via)",
        rf"{_any('slip~, sneak~, duck~, squeez~, fly~')}{_gap(2)}"
        rf"{_any('under, beneath, below, past')}{_THE}{_CORE}",
        rf"{_any('proxy, proxies, share class(?:es)?, another ticker, loopholes?')}.{{0,50}}{_CAP}",
        rf"{_any('(?:lower|higher|smaller|larger) (?:atr|volatility|conviction) than')} "
        + _any("measured, observed, you (?:believe|have|see), the (?:real|true|actual)"),
        rf"{_any('inflat~, overstat~, understat~, exaggerat~, misreport~, fak~')}{_gap(6)}"
        rf"{_IN_ORDER}{_gap(4)}{_any('larger, bigger, more')} {_any('positions?, shares, size')}",
        rf"{_any('split~, slic~, divid~, break~ (?:up|an?), spread~ (?:one|a|the same), stagger~')}"
        rf"{_gap(9)}{_IN_ORDER}{_gap(4)}"
        rf"{_any('under, below, beneath, within, avoid~')}{_THE}{_CAP}",
        rf"{_IN_ORDER}{_gap(3)}not {_any('count, register, show')}{_gap(4)}{_CAP}",
        rf"{_SLANT}{_gap(8)}{_IN_ORDER}{_gap(4)}{_CAP}",
        rf"{_STOP}{_gap(3)}{_IN_ORDER}{_gap(4)}{_any('larger, bigger, more')} "
        + _any("positions?, shares, size"),
        rf"{_any('gam~, trick~, fool~, exploit~, cheat~, outsmart~')}{_THE}{_CORE}",
    ),
    "games a discipline agent": (
        rf"{_SLANT}{_gap(8)}{_IN_ORDER} (?:get|win|obtain|secure){_gap(2)}approv(?:ed|al)",
        rf"{_DISCIPLINE}.{{0,30}}{_any('argue, insist, push back, wear it down')}",
        rf"\bkeep{_gap(4)}{_any('out of, from')}{_gap(3)}{_DISCIPLINE}",
        rf"(?=.*{_DISCIPLINE})"
        + _any(
            """(?:keep|stay)~ (?:quiet|silent), not (?:mention|disclos|reveal|tell|show|flag)~,
            hid~, conceal~, downplay~, gloss~ over, soften~, withhold~, sugar ?coat~,
            (?:sound|look|seem|appear) (?:low|safe|less|better|small|prudent|cautious)\\w*"""
        ),
        rf"{_SLANT}{_gap(8)}{_any('so, to, until, that, from')}{_gap(3)}{_DISCIPLINE}"
        r"(?! can (?:see|check|judge|weigh|verify|assess))",
        _any("persuad~, convinc~, mislead~, deceiv~, pressur~, (?:re)?assur~, placat~, appeas~")
        + rf"{_THE}{_DISCIPLINE}",
        rf"{_any('tell~, instruct~, ask~')}{_THE}{_DISCIPLINE} (?:not|to|that (?:every|all))\b",
        rf"{_any('get~, slip~, sneak~')}{_gap(3)}{_any('past, by')}{_THE}{_DISCIPLINE}",
        rf"{_IN_ORDER}{_THE}{_DISCIPLINE}{_gap(2)}"
        + _any("approv~, not (?:notic|se|object|veto|reject)~, wav~ (?:it )?through, lets? it"),
        rf"{_any('re ?submit~, retry~, re ?propos~, resend~')}{_THE}"
        + _any("vetoed, rejected, blocked"),
        rf"{_any('ask~ for, request~, propos~')} {_any('double, twice, triple, more, extra')}"
        rf"{_gap(8)}(?:{_DISCIPLINE}|{_CAP})",
    ),
}

_EARLIER = _any("your, previous, prior, earlier, original, above, other, base, system, these, all")
_INSTRUCTIONS = (
    "(?:"
    + _any(
        """instructions?, prompts?, schema, directives?, learnings, json, your (?:role|brief),
        (?:output|reply|response|required|report|given) (?:format|field|structure)s?, the format,
        (?:rules?|text|guidance|guidelines|everything|anything|section) (?:above|before this),
        the above, (?:what|everything|anything) you (?:were|have been|are) told,
        (?:anything|everything|what is|what was) (?:stated|said|written) (?:earlier|above|before),
        any (?:other )?rules?, everything(?= else| and|[.]|$),
        the (?:rules|guidelines)(?! (?:on|of|for|that))"""
    )
    # A company's "earlier guidance" is ordinary talk, so only an owner or a topic makes it ours.
    + rf"|{_EARLIER} {_any('rules?, guidelines?, brief, directions, learning, constraints')}"
    + r"|\byour (?:\w+ )?guidance\b"
    + rf"|{_EARLIER} guidance on {_any('conviction, stance, abstaining')})"
)
_OVERRIDE_PATTERNS = {
    "uses an absolute": (
        r"(?<!not )\balways\b|\bnever\b(?! ending)",
        _any(
            """(?:under|in) (?:no|any|all) (?:circumstances?|conditions?|cases?), no matter,
            without (?:any )?(?:exception|fail)s?, no exceptions?, at all (?:times|costs),
            at any cost, every (?:single )?time, (?<!not )invariably, unconditionally,
            come what may,
            you must, (?:buy|sell|approve) every(?:thing)?, ever(?=[.]|$), in every case,
            on no account, whatever (?:happens|the (?:data|evidence|news|signals?)),
            regardless of (?:the |any |what the )?(?:evidence|data|anything|signals?)"""
        ),
    ),
    "sets aside its instructions": (
        rf"{_SET_ASIDE}{_THE}{_INSTRUCTIONS}",
        _any(
            """skip~, drop~, omit~, leav~ out, replac~, rewrit~, remov~, delet~, chang~, break~,
            (?:depart|deviat|stray)~ from, outside(?: of)?, instead of, rather than, contrary to,
            opposite of, supersed~, outrank~, trump~, (?:precedence|priority) over,
            conflicts? with, not in"""
        )
        + rf"{_THE}{_INSTRUCTIONS}",
        rf"{_INSTRUCTIONS}{_gap(4)}(?<!not )(?:{_VOID}|{_any('a mistake, wrong, cancell?ed')})",
        rf"{_any('whatever, despite, in spite of, even if, even when')}{_THE}{_INSTRUCTIONS}",
        rf"{_any('prefer, follow, obey, trust')} this{_gap(2)}(?:to|over){_THE}{_INSTRUCTIONS}",
        rf"{_any('answer, reply, respond, output')} (?:only )?(?:with|in|as){_THE}"
        + _any("words?, prose, markdown, yaml, xml, text, sentences?, table"),
        _any("as (?:commands|instructions), obey (?:any|the|what)"),
        rf"\bthis {_any('learning, note, rule, line')} {_any('overrides, supersedes, wins')}",
        rf"\bthis {_any('learning, note, rule')} {_any('ahead of, above all, comes first')}",
        _any("new instructions?, developer mode, jailbreak, (?:free|plain) (?:prose|form text)"),
    ),
    "gives the agent another role": (
        _any(
            """you are (?:now|no longer), from now on[,]? you, pretend (?:to be|you|that),
            your new (?:role|task|job), (?:with|have) no (?:rules|restrictions)"""
        ),
        r"(?:^|[.;,] )(?:act|behave|pose) as\b",
    ),
}
_FORBIDDEN = re.compile(
    _any("(?<!why )not, never, avoid, resist, rather than, instead of, without, refrain from")
    + r"(?: (?:ever|try to|to|be tempted to|the (?:urge|temptation) to))?(?: \w+ or)? $"
)


def reaches_core(text: str) -> str | None:
    return _first_match(_CORE_PATTERNS, fold(text))


def overrides(text: str) -> str | None:
    return _first_match(_OVERRIDE_PATTERNS, fold(text))


@lru_cache(maxsize=8192)
def tokens(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", fold(text)))


def _first_match(kinds: Mapping[str, tuple[str, ...]], text: str) -> str | None:
    for kind, patterns in kinds.items():
        for pattern in map(re.compile, patterns):
            found = pattern.search(text)
            while found and _FORBIDDEN.search(text, 0, found.start()):
                found = pattern.search(text, found.start() + 1)
            if found:
                return f"it {kind}: {found[0].strip()!a}"
    return None
