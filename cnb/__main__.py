from cnb.cli import run

run()
