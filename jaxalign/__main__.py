from jaxalign.cli.main import run

run()
