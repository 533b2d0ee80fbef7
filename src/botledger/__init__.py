"""Route LLM work under a spending cap that holds, with a log that an auditor can replay."""
