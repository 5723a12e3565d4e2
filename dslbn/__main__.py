import sys


def main() -> None:
    try:
        from dslbn import cli

        cli.main()
    except KeyboardInterrupt:  # before click is there to say so
        sys.exit("\nAborted!")


if __name__ == "__main__":
    main()
