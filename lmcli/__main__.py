from lmcli.cli.main import main

main()
