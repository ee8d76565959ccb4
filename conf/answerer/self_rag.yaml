_target_: imrag.agents.self_rag.generator.Generator
