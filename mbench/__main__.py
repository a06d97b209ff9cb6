from mbench.cli import main

main(prog_name="mbench")
