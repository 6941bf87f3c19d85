"""LangChain's chat models, tools and retrievers, each hooked when its module is imported."""
