from rlaudit.cli.main import main

main()
