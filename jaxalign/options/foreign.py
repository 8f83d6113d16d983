"""Options of Bowtie2 and nvBowtie that have no field here."""

# What these ask for always holds, or changes no result. With each is the number of values that it takes.
ACCEPTED = {
    "--reorder": 0,
    "--mm": 0,
    "--soft-clipped-unmapped-tlen": 0,
    "--file-ref": 0,
    "--offrate": 1,
    "--wrapper": 1,
    "--read-length": 1,
    "--scoring-window": 1,
    "--stats": 1,
    "--verbosity": 1,
    "--no-multi-hits": 1,
    "--no-exact-upfront": 0,
    "--deterministic-seeds": 0,
    "-d": 0,
    "--reads-per-batch": 1,
    "--large-index": 0,
    "--sanitized": 0,
    "--verbose": 0,
}

# Each stands for other options.
SHORTHANDS = {
    "--bwa-sw-like": "--local --ma 1 --mp 3,3 --rdg 5,2 --rfg 5,2 --score-min C,30,0",
    "--min-score": "--score-min",
    "--seedlen": "--seed-len",
    "--seedmms": "-N",
    "--seedival": "--seed-freq",
    "--khits": "-k",
    "--index": "-x",
    "--unpaired": "-U",
    "--RG": "--rg",
    "--sam-RG": "--rg",
    "--no-HD": "--no-head",
    "--no-SQ": "--no-sq",
    "--sam-nosq": "--no-sq",
    "--sam-omit-sec-seq": "--omit-sec-seq",
    "--nondeterministic": "--non-deterministic",
    "--usage": "--help",
}

_REFUSED = {
    "--met --met-file --met-stderr": "use --metrics",
    "--un-lz4 --al-lz4 --un-conc-lz4 --al-conc-lz4": "use the -zst or -gz form",
    "--policy --scoring-scheme --config": "give each value by its own option",
    "--server-ref --shmem": "the index is mapped into memory, which jobs share anyway",
    "--sra-acc": "fetch the reads first, or pipe them in",
    "--sam-opt-config": "remove tags afterwards, with `samtools view -x`",
    "-l --lowseeds": "--max-ext limits the hits that are followed",
    "--pe": "use -1 and -2",
    "-M": "use -D and -R",
    "--debug-select --debug-locate --debug-score --debug-score-info --debug-score-bad --debug-reduce "
    "--debug-traceback --debug-asserts --persist-batch --persist-seeding --persist-extension "
    "--persist-file": "use --debug-read",
}
REFUSED = {flag: remedy for flags, remedy in _REFUSED.items() for flag in flags.split()}
