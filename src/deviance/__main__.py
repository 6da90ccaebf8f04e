from deviance.cli.main import main

main(prog_name="deviance")
