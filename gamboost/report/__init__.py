"""`Model.report`: one HTML file that describes a model. `page.py` lists its sections."""
