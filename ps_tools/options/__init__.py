"""How an option is declared: once, as an annotated parameter of a public function.

    def split(papers: Papers, *, natural: Annotated[bool, Option("Keep the surplus.")] = False): ...

The command's flag, the check of the value, `help()` and both references all come from that annotation.
"""
