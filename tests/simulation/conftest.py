def pytest_addoption(parser):
    parser.addoption("--histories", type=int, help="How many histories the simulation tries.")
