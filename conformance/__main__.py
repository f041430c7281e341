from statecert.cli import main

main()
