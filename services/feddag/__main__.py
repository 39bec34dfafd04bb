from feddag.cli.main import main

main()
