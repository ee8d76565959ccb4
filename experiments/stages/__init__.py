"""Each stage of IM-RAG's recipe is one file. conf/train.yaml says which stages each comes after."""
