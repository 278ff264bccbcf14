"""The one chat client, with its log, its retries and its cost cap."""
