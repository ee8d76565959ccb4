_target_: imrag.agents.title_links.TitleLinks
max_rounds: 2
candidates: 10
depth: 1000
