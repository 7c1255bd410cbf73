"""From the IR to C. Each back end is a package with `plan(context) -> Plan`.

`sources.generate` does the whole job. `options` alone is light enough for the command line.
"""
