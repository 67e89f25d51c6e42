"""The program's start, which loads nothing until Ctrl-C is sure to end it quietly."""

import gc
import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Loading modules makes many objects and no garbage.
    gc.set_threshold(200_000)
    from lmcli.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
