"""`python -m safeflie`."""

from safeflie.app.cli import main

if __name__ == "__main__":
    main()
