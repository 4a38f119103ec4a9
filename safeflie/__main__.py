"""`python -m safeflie`."""

from safeflie.app.cli.main import main

if __name__ == "__main__":
    main()
