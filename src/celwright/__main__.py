from celwright.cli.app import main

main()
