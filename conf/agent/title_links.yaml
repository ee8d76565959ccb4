_target_: imrag.agents.title_links.TitleLinks
