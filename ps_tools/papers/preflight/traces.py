"""Institutions, machines, grants, paths, links and licences that lead to the authors."""

import re

from ps_tools.papers.preflight.citations import CITATION, WE, YEAR
from ps_tools.papers.preflight.findings import match_offset
from ps_tools.papers.rules.institutions import institution_spans
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import is_common

ANONYMOUS = lazy(
    r"anonym|\banon\b|4open\.science|redacted|omitted|withheld|double-?blind|blinded|\bX{3}|\bTBD\b", re.IGNORECASE
)

_PLACE = lazy(
    r"\b(?:[A-Z][\w&.'’-]+ ){1,4}(?:Hospitals?|Clinic|Infirmary|Medical (?:Cent(?:er|re)|School)|Health(?:care)?(?: System)?|NHS \w+ Trust"
    r"|Institute|Laborator(?:y|ies)|Labs?|College|Polytechnic|Technologies|Robotics|AG|LLC|Corp\.?|Research)\b"
    r"|\b(?:Hospital|Hôpital|Charité|Clinique|École|Ecole|TU|UC|KU|ETH|IIT|UT|Max Planck|Fraunhofer) [A-Z][\w-]+|\bUniversi\w+ [A-Z]\w+"
)
_WELL_KNOWN = (
    r"(?:MIT|CMU|NYU|UCL|UCLA|UCSD|UCSF|UIUC|USC|EPFL|ETH|KAIST|NUS|NTU|HKUST|CUHK|TUM|KTH|Inria|INRIA|CNRS|CERN|NASA|RIKEN|Mila|Caltech|Stanford|Berkeley|Harvard"
    r"|Princeton|Yale|Cornell|Columbia|Carnegie Mellon|Johns Hopkins|Duke|Purdue|Northwestern|Oxford|Cambridge|Imperial|Edinburgh|McGill|Tsinghua|Peking|Technion|\w+ Tech|\w+ State"
    r"|Google|DeepMind|Meta|Facebook|Microsoft|Amazon|Apple|IBM|Adobe|Netflix|Spotify|Uber|Airbnb|LinkedIn|Pinterest|Salesforce|Bloomberg|Bosch|Siemens|Samsung|Sony|Toyota"
    r"|Huawei|Alibaba|Tencent|Baidu|ByteDance|Yandex|Naver|Zalando|Waymo|Qualcomm|Mayo Clinic)"
)
_AT_WELL_KNOWN = lazy(
    rf"\b(?:[Aa]t|within|inside|across|joined|(?:students|staff|employees|colleagues|engineers|campus) (?:of|from)) (?:the )?{_WELL_KNOWN}\b|\b[Oo]ur {_WELL_KNOWN} [a-z]|\b{_WELL_KNOWN}(?:['’]s)? (?:campus|students|undergrad|employees|staff|engineers|colleagues|production|internal)"
)
_WORKPLACE = r"(?:lab\w*|group|team|university|campus|department|company|employer|hospital|clinic|institut\w+|colleagues?|offices?|employees?|engineers?|students?|staff|organi[sz]ation|firm|platform|product|app\b|service|cent(?:er|re)|intern(?:s|ship)?\b|startup|school|faculty)"
_OUR_PLACE = lazy(
    rf"\b(?:[Oo]ur|[Mm]y|author['’]?s['’]?) (?:\w+ ){{0,2}}{_WORKPLACE}(?:,| at| in| within| \(| here at|, namely|['’]s \w+ at) ?(?:the )?(?!Section|Table|Figure|Appendix)[A-Z]\w"
    r"|\b(?:[Hh]ere at|[Ww]e at|intern(?:ship|ing)? (?:at|with)|[Aa]s (?:employees|members|interns|staff|researchers|engineers) (?:of|at)|(?:[Ww]e|[Aa]uthors?) (?:\w+ ){1,2}(?:employed|affiliated|based) (?:at|by|with)|[Oo]ur (?:employer|affiliation)|(?:[Ww]e|[Aa]uthors?) (?:are|is|were|was|work) (?:\w+ )?(?:at|for)) (?:the )?[A-Z]\w"
    rf"|(?:^At|\bat) (?:[A-Z][\w&-]+,? ){{1,4}}(?:where )?(?:we (?:work|serve|operate|run|deploy\w*)|our (?:own )?{_WORKPLACE})\b"
    rf"|\b[A-Z][\w&-]+(?:,| \() ?(?:our|the authors['’]) (?:\w+ )?{_WORKPLACE}"
    r"|\b(?:in production|deployed|internal\w*|in-house|production \w+|live traffic)(?: \w+){0,3} (?:at|within|inside) (?:the )?[A-Z]\w"
    r"|\b[A-Z]\w+['’]s (?:internal|production|in-house)\b|\bour [A-Z]\w+ (?:[A-Z]\w+ )?(?:campus|offices?|colleagues|headquarters)"
)
_DONE_THERE = lazy(
    r"\b(?:recruit|conducted|carried out|performed|took place|collected|deployed|enrol|participants|students|annotators|volunteers|undergrad"
    r"|correspondence|department of|school of|affiliat|campus|employees|staff|admitted|treated|recorded|acquired|hosted|internal|in-house|courses?)",
    re.IGNORECASE,
)
_BORROWED = lazy(
    r"\b(?:public(?:ly)?|open[- ]source\w*|official|their|original|third[- ]party|(?:released|provided|published|maintained|developed|made available) by"
    r"|(?:adapted|taken|obtained|downloaded|borrowed) from|based on|builds? (?:up)?on|courtesy)\b",
    re.IGNORECASE,
)
_MACHINE = r"(?i:super-?computers?|supercomputing|HPC|high[- ]performance comput\w+|clusters?\b|comput(?:e|ing) (?:cent(?:er|re)|facilit\w+|grid|service|resources|infrastructure|platform|system)|testbed)"
_NAMED_MACHINE = lazy(
    rf"(?<!^)\b((?:[A-Z][\w'’+-]+ ){{1,4}})(?:\(\w+\) )?(?:(?:GPU|CPU|compute|computing|research|national|shared|high[- ]performance|[Tt]ier-\d) ){{0,3}}{_MACHINE}"
    rf"|{_MACHINE},? (?:called |named |at |of |\(|[\"“'])?(?:the )?((?:[A-Z][\w-]+ ?){{1,3}})"
    rf"|\b(?:on|using) ((?:[A-Z][\w-]+ ?){{1,3}}), (?:our|the|an?) [^,]{{0,60}}{_MACHINE}"
)
_COMPUTING = lazy(
    r"\b(?:GPU|CPU|HPC|nodes?\b|[Cc]omput|[Ss]uper-?comp|jobs?\b|[Ss]lurm|hours|[AHV]\d00|ran\b|runs?\b|train|[Ee]xperiment|allocation|[Ss]imulations|sweeps?\b)"
)
_KNOWN_MACHINE = lazy(
    r"\b(?:Jean[ -]Zay|LUMI|Snellius|JUWELS|JURECA|Compute Canada|Digital Research Alliance|NERSC|Perlmutter|GENCI|IDRIS|TACC|Frontera|CINECA|CSCS"
    r"|MareNostrum|ARCHER2?|Fugaku|ABCI|Berzelius|NAISS|XSEDE|NCSA|Bridges-2|Grid['’]5000|Piz Daint|Isambard|CSD3|Gadi|Pawsey|OLCF|ALCF|EuroHPC|bwUniCluster|HoreKa|Narval|SURFsara)\b"
    rf"|\b(?:r[au]n|out|performed|trained|executed|conducted) (?:\w+ ){{0,3}}on (?:the )?{_WELL_KNOWN}(?:['’]s)? (?!Cloud|Colab|TPU|Web|EC2|Azure|M\d|Cars|Dogs|Pets|Flowers|Sent|Reviews|Books|Speech|Street|Mech|Prize|Town|Grammar)[A-Z]\w+(?=[.,;]| with| using)"
    r"|\b(?:partition|queue|allocation|[GC]PU[ -](?:hours|nodes?)) (?:of|on) (?:the )?(?!NVIDIA|Nvidia|Intel|Amazon|Google|Figure|Table|Section|Graph)[A-Z][a-z]{3,}(?: [A-Z][a-z]+)?(?=[.,;]| with| at)"
    r"|\bon (?:the )?(?:Sherlock|Greene|Euler|Leonardo|Summit|Frontier|Polaris|Cedar|Graham|B[eé]luga|Niagara|Della|Savio|Quest|Cannon|Expanse|Delta|Alvis|Puhti|Mahti|Raven|Baskerville|JADE|Myriad|Hyak|HiPerGator|Great Lakes|Stampede\d?|Alps)(?=[.,;]| with| at| using| \()"
    r"|Research Computing|Supercomput\w+ Cent|\b(?:login|node|gpu|hpc|cluster)[\w-]*\.[\w.-]+\.(?:edu|ac\.\w\w|de|ch|fr|gov)\b"
)
_GENERIC_MACHINE_WORD = lazy(
    r"(?i)(?:nvidia|amd|intel|xeon|tesla|linux|ubuntu|slurm|kubernetes|spark|hadoop|ray|aws|amazon|google|azure|cloud|[gct]pus?|hpc|dgx|rtx|gtx|geforce"
    r"|infiniband|gaussian|ai|ml|table|figure|section|appendix|our|the|an?|all|each|we|in|on|for|this|[a-z]{1,3}\d{2,}[\w-]*|\w*means)"
)
_ETHICS_BOARD = lazy(
    r"\b(?:(?:IRB|REB|IACUC|H?REC|ERB|CPP|METC)(?![A-Z]{2})|(?i:review (?:board|committee|panel)|ethic\w+ (?:\w+ ){0,2}(?:committee|board|approval|commission|panel|clearance|council|office|review|ID|protocol|application|reference|number|vote|authority)|(?:deemed|ruled|declared) exempt|exemption|(?:study|protocol|procedures?|experiments?) (?:\w+ ){1,3}approved|Ethik\w+|human subjects|animal care|comit[ée] d))"
)
_REFERENCE_NUMBER = r"(?=[\w./-]{0,40}\d[\w./-]{0,20}\d[\w./-]{0,20}\d)[A-Z\d][\w./-]{3,40}"
_NUMBERED = lazy(
    rf"(?:(?i:protocol|approval|reference|ref\.|number|no\.|study|application|ID|IRB|REB|REC|code|file|case)[ :.#(-]{{0,4}}|#|\()(?:[A-Z]{{1,6}} )?(?!{YEAR}[).,;]){_REFERENCE_NUMBER}"
)
_BOARD_OF = lazy(
    r"(?<!^)\b([A-Z][\w-]+)(?:['’]s)? (?:IRB|REB|IACUC|Institutional|Research Ethics|Ethic|Human|Regional|Cantonal)|(?:(?:Board|Committee|IRB|board|committee|Commission|Authority) (?:of|at|in)|(?:exempt|approved|reviewed) by|approval from) (?:the )?([A-Z][\w-]+)"
)
_GRANT = lazy(
    rf"(?i:\b(?:grants?|awards?|contracts?|agreements?|fellowships?|project(?= (?:no|number|id|#))))\b(?i: agreement| nos?\.?| numbers?| id| ref\w*\.?| code)*[ :#(]{{1,3}}(?:[A-Z]{{1,6}} )?(?!{YEAR}\b[^/-]){_REFERENCE_NUMBER}"
    r"|\b(?:(?:IIS|CCF|CNS|DMS|ECCS|CMMI|OAC|DGE|DMR|PHY|BCS|SES)[- ]?\d{2}-?\d{5}|[A-Z]{2}/[A-Z]\d{5,6}X?/\d|N\d{5}-?\d\d-?\w-?\d{4}|W911NF|FA\d{4}-\d\d|HR0011"
    r"|ANR-\d\d-|DE-[A-Z]{2}\d\d|\d?[RUKPTF]\d\d[ -]?[A-Z]{2}-?\d{6}|RGPIN|JP(?:MJ|\d\d[A-Z]\d)|PID20\d\d-|EXC[ -]\d{4}|(?:DP|DE|FT)\d{9}|20\d\dYF[A-Z]\d{6}|RS-20\d\d-\d)"
)
_FUNDED = lazy(
    rf"(?i:\b(?:fund(?:ed|ing|s)|supported|sponsored|financ\w+|foundation|council|ministry)\b).{{0,150}}?(?<![\w.])(?!{YEAR}\b)(?=[\w./-]*\d{{4}}){_REFERENCE_NUMBER}"
)
_PATH = lazy(
    r"(?:(?:(?<![\w.:/])|(?<=file://))(?:/[\w.-]{1,30}){0,4}?/(?:home\d?|homes|[Uu]sers?|scratch\d?|u|work|people|students?|gpfs|nfs|lustre)|\b[A-Z]: ?[\\/]+(?:Users|Documents and Settings))"
    r"[/\\]+(?:\w/|(?:users?|home|scratch)/)?(?P<user>[A-Za-z][\w.-]{1,40})"
    r"|(?<![\w/])[~∼˜](?P<tilde>[a-z][\w.]{2,30})/|\b(?P<prompt>[a-z][\w.]{1,30})@[\w.-]{2,40}: ?[~∼˜/]"
    r"|(?:(?<![\w.:/])/(?:mnt|local\w*|tmp|opt|cluster|raid|ssd\d?|disk\d?|vol|workspace|nas|share\w*|fs\w*|data\d?|media|Volumes|storage|projects?|afs|net|srv|export|checkpoints?|content)(?:/[\w.-]{1,30}){0,2}?|\b(?:s3|gs):/|\b[D-Z]:)[/\\](?P<maybe>[A-Za-z][A-Za-z._-]{4,30})[/\\]"
)
_GENERIC_USER = lazy(
    r"(?i)(?:user(?:_?name)?\d*|anon\w*|ubuntu|root|admin|name|your\w*|me|xx+|runner|jovyan|ec2-user|agent|oai|sandbox|shared|public|default|data\w*|imagenet\w*|tmp|mydrive)\W*"
)
_ACCOUNT = lazy(
    r"https?:|\bwww\.|\w\.(?:com|org|net|io|ai|me|dev|edu|co|ly|be)/\w|(?:(?:github|gitlab|bitbucket|codeberg|kaggle|youtube|medium|sites\.google|drive\.google|research\.google|docker|figshare)\.(?:com|org)|(?:huggingface|hf)\.co)/ ?[\w@.-]+"
    r"|\b[\w-]+\.(?:github|gitlab)\.io|\b[\w-]+\.(?:netlify\.app|vercel\.app|notion\.site|pages\.dev)"
)
_PERSONAL = lazy(
    r"wandb\.ai/ ?(?!site)\w|\w/ ?[~∼˜] ?\w|linkedin\.com/in/|orcid\.org/ ?\d|scholar\.google\.\w+/citations|overleaf\.com/(?:project|read|\d)|dropbox\.com/s"
    r"|\.(?:edu|ac\.\w\w|de|ch|fr)/(?:people|staff|homes?|users?)/|\bpeople\.\w+\.|\b(?:[Oo]ur|[Mm]y|author['’]s) (?:personal )?(?:\w+ )?(?:home ?page|web ?(?:site|page)|blog|profile|account|channel|handle)\b.{0,60}(?:\w\.\w\w|@\w)"
)
_OFFERED = lazy(
    r"\b(?:[Oo]ur|[Mm]y|[Ww]e (?:\w+ ){0,2}(?:release|provide|publish|share|host|upload|made|make|put|maintain)\w*|available|can be|hosted|released|uploaded|posted|lives?|this (?:paper|work|project)|[Aa]dditional|[Mm]ore|provided|announced|[Uu]pdates|[Cc]heckpoints|[Ll]ogs|[Ss]cripts|[Cc]ode|[Ff]ollow us|[Cc]ontact|reproduc\w+|replicat\w+|this study|repository|[Vv]ideos?|[Dd]emos?|[Ss]upplement\w+)\b"
)
_USED = lazy(
    r"\b(?:[Ww]e (?:\w+ )?(?:use|initiali[sz]e|start|load|adopt|employ|follow|take|took|obtain|download|adapt)\w*|using|baselines?|implementation (?:of(?! our)|from|by))\b"
)
_RIGHTS_HOLDER = lazy(
    r"(?:©|c⃝|\([cC]\)(?=.{0,40}\d{4})|(?i:copyright\w*|property|licen[sc]\w+|rights|credits?|photo(?:graph)?|drawn|illustration|artwork|\(c\) \d{4}|CC[ -]BY|permission|courtesy|attribut\w+)\b)(.{3,160})"
)
_PERSON = lazy(r"(?:[A-Z](?:[a-zà-ÿ]+(?:-[A-Z]?[a-z]+)?|\.) ){1,2}(?:(?:van|von|de|der) )?[A-Z][\w'’-]{2,}")
_NOT_A_PERSON = lazy(
    r"Commons|Apache|Licen|Public|International|Attribution|Inc\b|Google|Meta|Face|Foundation|Share|Commercial|Wiki|Getty"
)


def _institution_offsets(sentence: str) -> list[int]:
    """Return the offsets of the institutions that a sentence names."""
    named = (
        found for found in _PLACE.finditer(sentence) if not all(map(is_common, found[0].split()[:-1])) or found.start()
    )
    return [start for start, _ in institution_spans(sentence, [])] + [
        found.start() for found in (*named, *_AT_WELL_KNOWN.finditer(sentence))
    ]


def institution_in(sentence: str) -> int | None:
    """Return the offset of an institution that seems to be the authors', or None."""
    if ANONYMOUS.search(sentence):
        return None
    if found := _OUR_PLACE.search(sentence):
        return found.start()
    is_about_authors = (
        _DONE_THERE.search(sentence)
        or WE.search(sentence)
        or re.search(r"\b[Tt]his (?:work|study|project|research)", sentence)
    )
    if not is_about_authors or _BORROWED.search(sentence) or CITATION.search(sentence):
        return None
    return min(_institution_offsets(sentence), default=None)


def cluster_in(sentence: str) -> int | None:
    """Return the offset of a named computing cluster, or None."""
    if ANONYMOUS.search(sentence) or CITATION.search(sentence):
        return None
    for found in _NAMED_MACHINE.finditer(sentence) if _COMPUTING.search(sentence) else ():
        context = sentence[: found.start()]
        if re.search("GPU|HPC|omput", found[0]):
            context += found[0]
        is_data_cluster = "luster" in found[0] and not re.search(
            r"\b(?:[Oo]n|using|used|of|by|from|to|at) (?:the |our )?$|GPU|HPC|omput", context
        )
        if (
            is_data_cluster
            or re.match(r" (?:split|cent|assign|label|size)", sentence[found.end() :])
            or found[0].endswith("clusters")
        ):
            continue
        name = found[1] or found[2] or found[3]
        if not all(_GENERIC_MACHINE_WORD.fullmatch(word) or len(word) < 3 for word in name.split()):
            return found.start()
    return match_offset(_KNOWN_MACHINE, sentence)


def ethics_in(sentence: str) -> int | None:
    """Return the offset of an ethics board that has a name or a protocol number, or None."""
    if not (board := _ETHICS_BOARD.search(sentence)) or ANONYMOUS.search(sentence) or "Guidelines" in sentence:
        return None
    owners = (found[1] or found[2] for found in _BOARD_OF.finditer(sentence))
    is_named = any(not is_common(owner) and owner not in ("NeurIPS", "ICLR", "ACL", "IRB") for owner in owners)
    return (
        board.start()
        if is_named or re.search(_WELL_KNOWN, sentence) or _NUMBERED.search(sentence) or _institution_offsets(sentence)
        else None
    )


def grant_in(sentence: str) -> int | None:
    """Return the offset of a grant number, or None."""
    is_funding = re.search(
        r"(?i)\b(?:fund|sponsor|financ|(?:work|research|project|study|author)\w* (?:\w+ ){1,3}supported)", sentence
    )
    if (offset := match_offset(_GRANT, sentence)) is not None:
        return offset
    return match_offset(_FUNDED, sentence) if is_funding and "://" not in sentence else None


def path_in(sentence: str) -> int | None:
    """Return the offset of a path with a user's name, or None."""
    for found in _PATH.finditer(sentence) if "/" in sentence or "\\" in sentence or "@" in sentence else ():
        if re.search(r"/(?:user|username|ubuntu)/", found[0]):
            continue
        user = found["user"] or found["tilde"] or found["prompt"] or found["maybe"]
        is_a_word = all(is_common(word) for word in re.findall(r"[A-Za-z]+", user))
        if not _GENERIC_USER.fullmatch(user) and not (found["maybe"] and is_a_word):
            return found.start()
    return None


def account_in(sentence: str) -> int | None:
    """Return the offset of a link to what seems to be the authors' account, or None."""
    if (
        ANONYMOUS.search(sentence)
        or _BORROWED.search(re.sub(r"(?i)public\w*|open[- ]source\w*|(?<=be )\w+ed from", "", sentence))
        or CITATION.search(sentence)
    ):
        return None
    is_offered = (_OFFERED.search(sentence) or WE.search(sentence)) and not _USED.search(sentence)
    found = (_PERSONAL.search(sentence) if is_offered or " " in sentence.strip() else None) or (
        is_offered and _ACCOUNT.search(sentence)
    )
    return found.start() if found else None


def licence_in(sentence: str) -> int | None:
    """Return the offset of a copyright or licence that names a person, or None."""
    if not (found := _RIGHTS_HOLDER.search(sentence)) or "et al" in sentence or ANONYMOUS.search(sentence):
        return None
    people = (
        person
        for person in _PERSON.findall(sentence.title() if sentence.isupper() else sentence)
        if not _NOT_A_PERSON.search(person) and (person[1] == "." or not is_common(person.split()[0]))
    )
    is_legal = re.search(
        r"©|c⃝|\([cC]\)|(?i:copyright|licen[sc]|\brights\b|CC[ -]BY|photo|credit:|permission (?:of|from)|property of)",
        sentence,
    )
    return found.start() if is_legal and any(not is_common(name.split()[-1]) for name in people) else None
