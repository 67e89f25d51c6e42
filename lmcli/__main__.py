"""The program's start, which loads nothing until Ctrl-C is sure to end it quietly."""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from lmcli.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
