from treec.cli import main

main(prog_name="treec")
