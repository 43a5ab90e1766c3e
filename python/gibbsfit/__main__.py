"""`python -m gibbsfit`: the command line."""

from gibbsfit.cli import main

if __name__ == "__main__":
    main(prog_name="gibbsfit")
