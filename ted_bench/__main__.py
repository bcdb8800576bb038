from ted_bench.cli.main import main

main()
