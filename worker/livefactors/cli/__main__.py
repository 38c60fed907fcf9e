from livefactors.cli.main import main

main()
