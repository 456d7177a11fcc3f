# SPDX-License-Identifier: BSD-2-Clause
# Reads the module list and then the source files. Prints each include as "FILE HEADER", for tsort,
# and exits with status 1 if any is forbidden.

function report(location, message) {
    print location ": error: " message >"/dev/stderr"
    has_error = 1
}

# Returns the module of `path`, or "". The BPF programs are treated as the module "bpf".
function get_module(path,    parts, name) {
    if (split(path, parts, "/") > 2 || parts[1] == "bpf")
        name = parts[1] == "bpf" ? "bpf" : parts[2]
    else if (parts[2] in extra_header_module)
        name = extra_header_module[parts[2]]
    else
        name = substr(parts[2], 1, match(parts[2], /[_.]/) - 1)
    return name in rank || parts[1] == "bpf" ? name : ""
}

# Returns the engine or feature that `path` belongs to, such as "feature/blocks", or "".
function get_submodule(path,    parts, count, name) {
    count = split(path, parts, "/")
    if (count < 3 || parts[2] !~ /^(engine|feature)$/)
        return ""
    name = parts[2] "/" parts[3]
    if (parts[1] == "src")
        return count > 3 ? name : ""
    # include/feature/NAME.h and NAME_*.h belong to src/feature/NAME/.
    sub(/\.h$/, "", name)
    while (!(name in submodules) && sub(/_[^_]*$/, "", name))
        continue
    return name in submodules ? name : ""
}

function normalize_path(path) {
    while (sub(/\/\.\//, "/", path) || sub(/[^\/]*[^\/.]\/\.\.\//, "", path))
        continue
    return path
}

# Returns the file that the compiler finds for `name`, or "" for a system or generated header.
function resolve_header(name, is_quoted,    directories, i, path) {
    split("include/ src/", directories, " ")
    directories[0] = FILENAME
    sub(/[^\/]*$/, "", directories[0])
    for (i = is_quoted ? 0 : 1; i <= 2; i++)
        if ((path = normalize_path(directories[i] name)) in files)
            return path
    return ""
}

# Returns why `file` must not include `header`, or "".
function get_violation(file, header,    from, to) {
    from = get_module(file)
    to = get_module(header)
    if (from == "" || to == "")
        return ""
    if (from == "bpf")
        return to ~ /^(bpf|abi|runtime)$/ ? "" : "BPF programs may use only abi and runtime"
    if (header !~ /^include\// && from != to)
        return "it is private to the module " to
    if (header !~ /^include\// && file ~ /^include\//)
        return "a public header may include only public headers"
    if (rank[to] > rank[from])
        return "the module " to " comes after " from " in src/modules.txt"
    if (from == to && (from = get_submodule(file)) && (to = get_submodule(header)) && from != to)
        return from " may not depend on " to
    return ""
}

BEGIN {
    for (i = 2; i < ARGC; i++) {
        files[ARGV[i]] = 1
        if (ARGV[i] ~ /^src\//)
            submodules[get_submodule(ARGV[i])] = 1
    }
}

FILENAME == ARGV[1] {
    if (/^[a-z]/) {
        rank[$1] = FNR
        for (i = 2; i <= NF; i++)
            extra_header_module[$i] = $1
    }
    next
}

FNR == 1 && get_module(FILENAME) == "" {
    report(FILENAME, "it belongs to no module. Name it include/MODULE.h or include/MODULE_*.h, " \
           "move it to src/MODULE/, or add it or its module to src/modules.txt")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
    match($0, /["<][^">]*/)
    header = resolve_header(substr($0, RSTART + 1, RLENGTH - 1), substr($0, RSTART, 1) == "\"")
    if (header == "")
        next
    print FILENAME, header
    if ((violation = get_violation(FILENAME, header)) != "")
        report(FILENAME ":" FNR, "cannot include " header ": " violation)
}

END { exit has_error }
